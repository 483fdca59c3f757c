package gale.peers.storm;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.tuple.Tuple;

/** Counts words in memory. */
final class CountBolt extends BaseBasicBolt {
  /** Each task's counts, to be read once every line has been acked. */
  static final List<Map<String, long[]>> TABLES = new CopyOnWriteArrayList<>();
  private static final long serialVersionUID = 1;

  private transient Map<String, long[]> counts;

  @Override
  public void prepare(Map<String, Object> config, TopologyContext context) {
    counts = new HashMap<>();
    TABLES.add(counts);
  }

  @Override
  public void execute(Tuple word, BasicOutputCollector out) {
    counts.computeIfAbsent(word.getString(0), w -> new long[1])[0]++;
  }

  @Override
  public void declareOutputFields(OutputFieldsDeclarer declarer) {}
}
