package gale.peers.storm;

import gale.peers.common.Digest;
import gale.peers.common.Harness;
import gale.peers.common.Settings;
import java.io.File;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.shade.org.apache.zookeeper.server.NIOServerCnxnFactory;
import org.apache.storm.shade.org.apache.zookeeper.server.ZooKeeperServer;

/** Runs a job in one worker of a local Storm cluster. The variant is core or trident. */
public final class Main {
  private Main() {}

  public static void main(String[] args) {
    Harness.run(Main::run);
  }

  private static Digest run() throws Exception {
    // With its usual timeouts, the cluster takes a full collection of a large heap for a failure.
    LocalCluster cluster = new LocalCluster.Builder().withSupervisors(1).withPortsPerSupervisor(1)
        .withDaemonConf(Map.of(
            "storm.zookeeper.servers", List.of("127.0.0.1"),
            "storm.zookeeper.port", startZooKeeper(),
            "storm.zookeeper.session.timeout", 600_000,
            "nimbus.task.timeout.secs", 600,
            "nimbus.supervisor.timeout.secs", 600,
            "supervisor.worker.timeout.secs", 600))
        .build();
    Job job = Settings.VARIANT.equals("core") ? new CoreJob() : new TridentJob();
    Config config = config();
    cluster.submitTopology(Settings.NAME, config, job.build(config));
    Harness.await(job::running);
    Harness.awaitStop();
    Harness.await(job::drained);
    return job.result();
  }

  /** Returns the server's port. The one that a local cluster would start listens on every address. */
  private static int startZooKeeper() throws IOException, InterruptedException {
    File dir = Files.createDirectory(Settings.DIR.resolve("zookeeper")).toFile();
    ZooKeeperServer server = new ZooKeeperServer(dir, dir, 2000);
    server.setMaxSessionTimeout(600_000);
    NIOServerCnxnFactory connections = new NIOServerCnxnFactory();
    connections.configure(new InetSocketAddress("127.0.0.1", 0), 0);
    connections.startup(server);
    return connections.getLocalPort();
  }

  private static Config config() {
    Config config = new Config();
    config.setNumWorkers(1);
    config.setNumAckers(1);
    config.setNumEventLoggers(0);
    config.setMessageTimeoutSecs(600);
    config.setStatsSampleRate(0.001);
    config.put(Config.TOPOLOGY_DISABLE_LOADAWARE_MESSAGING, true);
    config.put(Config.TOPOLOGY_PRODUCER_BATCH_SIZE, Settings.LIVE ? 100 : 1000);
    config.put(Config.TOPOLOGY_BATCH_FLUSH_INTERVAL_MILLIS, Settings.LIVE ? 1 : 5);
    // The queues hold all that can be in flight. With batched tuples, Trident was seen to stall once one had been full.
    config.put(Config.TOPOLOGY_EXECUTOR_RECEIVE_BUFFER_SIZE, (Settings.LEAN ? 1 << 14 : 1 << 18) * Settings.PARALLELISM);
    // An idle executor sleeps at once: spinning would take a core from those that have work.
    for (String waiter : List.of("bolt", "backpressure")) {
      config.put("topology." + waiter + ".wait.progressive.level1.count", 1);
      config.put("topology." + waiter + ".wait.progressive.level2.count", 1);
    }
    return config;
  }
}
