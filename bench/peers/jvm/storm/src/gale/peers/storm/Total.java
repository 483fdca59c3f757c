package gale.peers.storm;

import org.apache.storm.trident.operation.CombinerAggregator;
import org.apache.storm.trident.tuple.TridentTuple;

/** A count and a sum. */
final class Total implements CombinerAggregator<long[]> {
  private static final long serialVersionUID = 1;

  @Override
  public long[] init(TridentTuple value) {
    return new long[] {1, value.getLong(0)};
  }

  @Override
  public long[] combine(long[] a, long[] b) {
    return new long[] {a[0] + b[0], a[1] + b[1]};
  }

  @Override
  public long[] zero() {
    return new long[2];
  }
}
