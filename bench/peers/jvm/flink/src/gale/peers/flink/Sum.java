package gale.peers.flink;

import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;

/** Folds rows into an array of their count and their sum. */
abstract class Sum<T> implements AggregateFunction<T, long[], long[]> {
  private static final long serialVersionUID = 1;

  @Override
  public long[] createAccumulator() {
    return new long[2];
  }

  @Override
  public long[] getResult(long[] total) {
    return total;
  }

  @Override
  public long[] merge(long[] a, long[] b) {
    return new long[] {a[0] + b[0], a[1] + b[1]};
  }

  /** Takes rows of a key and an amount. */
  static final class OfAmounts extends Sum<Tuple2<String, Long>> {
    private static final long serialVersionUID = 1;

    @Override
    public long[] add(Tuple2<String, Long> row, long[] total) {
      total[0]++;
      total[1] += row.f1;
      return total;
    }
  }

  /** Takes a {@link Combiner}'s rows. */
  static final class OfSubtotals extends Sum<Tuple3<String, Long, Long>> {
    private static final long serialVersionUID = 1;

    @Override
    public long[] add(Tuple3<String, Long, Long> row, long[] total) {
      total[0] += row.f1;
      total[1] += row.f2;
      return total;
    }
  }
}
