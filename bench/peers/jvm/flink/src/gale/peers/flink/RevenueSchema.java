package gale.peers.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import gale.peers.common.Settings;
import java.time.Instant;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Writes a shop's count and sum in a window as JSON, with the shop as the key. A shop's name needs no escapes. */
final class RevenueSchema implements KafkaRecordSerializationSchema<Tuple3<Long, String, long[]>> {
  private static final long serialVersionUID = 1;

  /** Returns a sink that writes such records exactly once. */
  static KafkaSink<Tuple3<Long, String, long[]>> sink() {
    return KafkaSink.<Tuple3<Long, String, long[]>>builder()
        .setBootstrapServers(Settings.BROKER)
        .setRecordSerializer(new RevenueSchema())
        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
        .setTransactionalIdPrefix(Settings.NAME)
        .setProperty("transaction.timeout.ms", "600000") // the default is more than a broker allows
        .build();
  }

  @Override
  public ProducerRecord<byte[], byte[]> serialize(Tuple3<Long, String, long[]> row, KafkaSinkContext context, Long time) {
    String value = "{\"shop\":\"" + row.f1
        + "\",\"window_start\":\"" + Instant.ofEpochMilli(row.f0)
        + "\",\"window_end\":\"" + Instant.ofEpochMilli(row.f0 + Settings.ORDER_WINDOW_MILLIS)
        + "\",\"count\":" + row.f2[0]
        + ",\"sum\":" + row.f2[1] + "}";
    return new ProducerRecord<>(Settings.OUTPUT, row.f1.getBytes(UTF_8), value.getBytes(UTF_8));
  }
}
