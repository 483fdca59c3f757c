package gale.peers.storm;

import gale.peers.common.Decoder;
import gale.peers.common.Event;
import gale.peers.common.Positions;
import gale.peers.common.Settings;
import java.util.Map;
import org.apache.storm.trident.operation.BaseAggregator;
import org.apache.storm.trident.operation.TridentCollector;
import org.apache.storm.trident.operation.TridentOperationContext;
import org.apache.storm.trident.topology.TransactionAttempt;
import org.apache.storm.trident.tuple.TridentTuple;
import org.apache.storm.tuple.Values;

/**
 * Turns records into keys and values. It is an aggregator, since a function is not told its
 * batch. Its state is the txid and the number of records.
 */
final class Decode extends BaseAggregator<long[]> {
  private static final long serialVersionUID = 1;

  private transient Decoder decoder;

  @Override
  public void prepare(Map<String, Object> config, TridentOperationContext context) {
    decoder = new Decoder();
  }

  @Override
  public long[] init(Object batch, TridentCollector out) {
    return new long[] {((TransactionAttempt) batch).getTransactionId(), 0};
  }

  @Override
  public void aggregate(long[] batch, TridentTuple record, TridentCollector out) {
    if (Positions.admit(record.getInteger(0), record.getLong(1))) {
      batch[1]++;
      Event event = decoder.decode(record.getBinary(2));
      if (event.kind != Event.OTHER) {
        emit(event, out);
      }
    }
  }

  @Override
  public void complete(long[] batch, TridentCollector out) {
    Batches.read(batch[0], batch[1]);
  }

  private static void emit(Event e, TridentCollector out) {
    switch (Settings.JOB) {
      case "words" -> Decoder.split(e.text, word -> out.emit(new Values(word, 0L)));
      case "sum" -> out.emit(new Values(e.text, e.amount));
      case "yahoo" -> out.emit(new Values(tumbling(e, e.text), 0L));
      case "q8" -> out.emit(new Values(tumbling(e, e.id), e.kind == Event.PERSON ? e.text : (Object) e.amount));
      case "q5" -> {
        long start = Settings.windowStart(e.time, Settings.SLIDE_MILLIS);
        for (; start > e.time - Settings.WINDOW_MILLIS; start -= Settings.SLIDE_MILLIS) {
          out.emit(new Values(new WindowKey(start, e.id), 0L));
        }
      }
      default -> throw new IllegalArgumentException("no job is named " + Settings.JOB);
    }
  }

  private static WindowKey tumbling(Event e, Object key) {
    return new WindowKey(Settings.windowStart(e.time, Settings.WINDOW_MILLIS), key);
  }
}
