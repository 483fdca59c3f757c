package gale.peers.storm;

import gale.peers.common.Ranking;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.storm.trident.operation.BaseFunction;
import org.apache.storm.trident.operation.TridentCollector;
import org.apache.storm.trident.operation.TridentOperationContext;
import org.apache.storm.trident.tuple.TridentTuple;

/** Ranks one task's auctions in each window. The reader merges the tasks' rankings, which saves a second shuffle. */
final class Rank extends BaseFunction {
  private static final long serialVersionUID = 1;
  private static final List<Map<Long, long[]>> ALL = new CopyOnWriteArrayList<>();

  private transient Map<Long, long[]> rankings;

  /** Returns each window's ranking, for a topology that is drained. */
  static Map<Long, long[]> merged() {
    Map<Long, long[]> merged = new HashMap<>();
    ALL.forEach(task -> task.forEach((window, ranking) -> merged.merge(window, ranking, Ranking::merge)));
    return merged;
  }

  @Override
  public void prepare(Map<String, Object> config, TridentOperationContext context) {
    rankings = new HashMap<>();
    ALL.add(rankings);
  }

  @Override
  public void execute(TridentTuple row, TridentCollector out) {
    WindowKey key = (WindowKey) row.get(0);
    long[] old = rankings.getOrDefault(key.window(), Ranking.EMPTY);
    long[] ranking = Ranking.offer(old, (Long) key.key(), ((long[]) row.get(1))[0]);
    if (ranking != old) {
      rankings.put(key.window(), ranking);
    }
  }
}
