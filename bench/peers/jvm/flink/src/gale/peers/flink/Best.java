package gale.peers.flink;

import gale.peers.common.Ranking;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.java.tuple.Tuple3;

/** Ranks rows of a window, an auction and its count. */
final class Best implements AggregateFunction<Tuple3<Long, Long, Long>, long[], long[]> {
  private static final long serialVersionUID = 1;

  @Override
  public long[] createAccumulator() {
    return Ranking.EMPTY;
  }

  @Override
  public long[] add(Tuple3<Long, Long, Long> row, long[] ranking) {
    return Ranking.offer(ranking, row.f1, row.f2);
  }

  @Override
  public long[] getResult(long[] ranking) {
    return ranking;
  }

  @Override
  public long[] merge(long[] a, long[] b) {
    return Ranking.merge(a, b);
  }
}
