package gale.peers.storm;

import gale.peers.common.Settings;
import java.util.concurrent.atomic.LongAdder;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.storm.kafka.spout.KafkaSpout;
import org.apache.storm.kafka.spout.KafkaSpoutConfig;
import org.apache.storm.kafka.spout.KafkaSpoutMessageId;

/** Storm's Kafka spout, at least once, counting its acks. */
final class LineSpout extends KafkaSpout<String, String> {
  static final LongAdder ACKED = new LongAdder();
  private static final long serialVersionUID = 1;

  LineSpout() {
    super(new KafkaSpoutConfig.Builder<String, String>(Settings.BROKER, Settings.TOPIC)
        .setProp(Settings.consumer())
        .setProp("group.id", Settings.NAME)
        .setProp("key.deserializer", StringDeserializer.class.getName())
        .setProp("value.deserializer", StringDeserializer.class.getName())
        .setRecordTranslator(new LineTranslator())
        .setOffsetCommitPeriodMs(Settings.COMMIT_MILLIS)
        .build());
  }

  @Override
  public void ack(Object id) {
    super.ack(id);
    if (!((KafkaSpoutMessageId) id).isNullTuple()) { // the spout itself acks what is not admitted
      ACKED.increment();
    }
  }
}
