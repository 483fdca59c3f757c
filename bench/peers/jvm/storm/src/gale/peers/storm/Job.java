package gale.peers.storm;

import gale.peers.common.Digest;
import org.apache.storm.Config;
import org.apache.storm.generated.StormTopology;

/** A topology, and what can be seen of it from the process that it runs in. */
interface Job {
  /** Returns the topology, and adds its settings. */
  StormTopology build(Config config);

  boolean running();

  /** Reports whether all admitted records have had their full effect. */
  boolean drained();

  Digest result();
}
