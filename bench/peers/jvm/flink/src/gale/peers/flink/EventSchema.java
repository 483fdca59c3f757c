package gale.peers.flink;

import gale.peers.common.Decoder;
import gale.peers.common.Event;
import gale.peers.common.Positions;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Makes one event of each record. */
final class EventSchema implements KafkaRecordDeserializationSchema<Event> {
  private static final long serialVersionUID = 1;

  private transient Decoder decoder;

  @Override
  public void open(DeserializationSchema.InitializationContext context) {
    decoder = new Decoder();
  }

  @Override
  public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<Event> out) {
    if (Positions.admit(record.partition(), record.offset())) {
      out.collect(decoder.decode(record.value()));
    }
  }

  @Override
  public TypeInformation<Event> getProducedType() {
    return Types.POJO(Event.class);
  }
}
