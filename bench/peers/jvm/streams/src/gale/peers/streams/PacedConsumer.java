package gale.peers.streams;

import gale.peers.common.Settings;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Reads no input while a repartition topic has a backlog. Streams has no back-pressure across
 * such a topic, so it would otherwise spend timed work on records that do not count yet.
 */
final class PacedConsumer extends KafkaConsumer<byte[], byte[]> {
  private static final long BACKLOG = 10_000;

  PacedConsumer(Map<String, Object> config) {
    super(config, new ByteArrayDeserializer(), new ByteArrayDeserializer());
  }

  @Override
  public ConsumerRecords<byte[], byte[]> poll(Duration timeout) {
    if (assignment().stream().noneMatch(p -> !isInput(p) && currentLag(p).orElse(0) > BACKLOG)) {
      return super.poll(timeout);
    }
    List<TopicPartition> held = assignment().stream().filter(p -> isInput(p) && !paused().contains(p)).toList();
    pause(held);
    ConsumerRecords<byte[], byte[]> records = super.poll(timeout);
    resume(held.stream().filter(assignment()::contains).toList());
    return records;
  }

  private static boolean isInput(TopicPartition partition) {
    return partition.topic().equals(Settings.TOPIC);
  }
}
