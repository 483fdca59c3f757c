package gale.peers.streams;

import gale.peers.common.Decoder;
import gale.peers.common.Event;
import gale.peers.common.Positions;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.processor.api.RecordMetadata;

/** Passes on the events that the job wants. A record's own timestamp is its event time. */
final class Decode extends ContextualProcessor<byte[], byte[], byte[], Event> {
  private final Decoder decoder = new Decoder();

  @Override
  public void process(Record<byte[], byte[]> record) {
    RecordMetadata place = context().recordMetadata().orElseThrow();
    if (Positions.admit(place.partition(), place.offset())) {
      Tally.ofThread().read++;
      Event event = decoder.decode(record.value());
      if (event.kind != Event.OTHER) {
        context().forward(record.withValue(event));
      }
    }
  }
}
