package gale.peers.storm;

import gale.peers.common.Digest;
import gale.peers.common.Harness;
import gale.peers.common.Positions;
import gale.peers.common.Settings;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.apache.storm.Config;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;

/** The classic word count, with acking. Only its offsets are durable, and its progress is the lines acked. */
final class CoreJob implements Job {
  @Override
  public StormTopology build(Config config) {
    config.setMaxSpoutPending(10_000);
    Executors.newSingleThreadScheduledExecutor()
        .scheduleAtFixedRate(() -> Harness.committed(LineSpout.ACKED.sum()), 0, 100, TimeUnit.MILLISECONDS);
    TopologyBuilder builder = new TopologyBuilder();
    builder.setSpout("lines", new LineSpout(), Settings.PARALLELISM);
    builder.setBolt("split", new SplitBolt(), Settings.PARALLELISM).localOrShuffleGrouping("lines");
    builder.setBolt("count", new CountBolt(), Settings.PARALLELISM).fieldsGrouping("split", new Fields("word"));
    return builder.createTopology();
  }

  @Override
  public boolean running() {
    return CountBolt.TABLES.size() == Settings.PARALLELISM;
  }

  @Override
  public boolean drained() {
    return LineSpout.ACKED.sum() == Positions.total();
  }

  @Override
  public Digest result() {
    Digest digest = new Digest();
    CountBolt.TABLES.forEach(table -> table.forEach((word, count) -> digest.add(0, word, count[0], 0)));
    return digest;
  }
}
