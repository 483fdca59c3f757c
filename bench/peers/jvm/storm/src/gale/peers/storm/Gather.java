package gale.peers.storm;

import java.util.ArrayList;
import java.util.List;
import org.apache.storm.trident.operation.CombinerAggregator;
import org.apache.storm.trident.tuple.TridentTuple;

/** Collects both sides of a join: a person's name and the reserves of their auctions. */
final class Gather implements CombinerAggregator<List<Object>> {
  private static final long serialVersionUID = 1;

  @Override
  public List<Object> init(TridentTuple value) {
    return List.of(value.get(0));
  }

  @Override
  public List<Object> combine(List<Object> a, List<Object> b) {
    List<Object> both = new ArrayList<>(a.size() + b.size());
    both.addAll(a);
    both.addAll(b);
    return both;
  }

  @Override
  public List<Object> zero() {
    return List.of();
  }
}
