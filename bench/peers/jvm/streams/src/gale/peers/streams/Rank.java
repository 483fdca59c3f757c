package gale.peers.streams;

import gale.peers.common.Ranking;
import java.util.Objects;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/** Ranks one task's auctions in each window. The reader merges the tasks' rankings, which saves a second shuffle. */
final class Rank implements Processor<Windowed<Long>, Long, Void, Void> {
  static final String STORE = "rankings";

  private KeyValueStore<Long, long[]> rankings;

  @Override
  public void init(ProcessorContext<Void, Void> context) {
    rankings = context.getStateStore(STORE);
  }

  @Override
  public void process(Record<Windowed<Long>, Long> count) {
    long window = count.key().window().start();
    long[] old = Objects.requireNonNullElse(rankings.get(window), Ranking.EMPTY);
    long[] ranking = Ranking.offer(old, count.key().key(), count.value());
    if (ranking != old) {
      rankings.put(window, ranking);
    }
  }
}
