package gale.peers.storm;

import gale.peers.common.Positions;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.storm.kafka.spout.RecordTranslator;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;

/** Makes a tuple of each admitted record. */
final class LineTranslator implements RecordTranslator<String, String> {
  private static final long serialVersionUID = 1;

  @Override
  public List<Object> apply(ConsumerRecord<String, String> record) {
    return Positions.admit(record.partition(), record.offset()) ? new Values(record.value()) : null;
  }

  @Override
  public Fields getFieldsFor(String stream) {
    return new Fields("line");
  }
}
