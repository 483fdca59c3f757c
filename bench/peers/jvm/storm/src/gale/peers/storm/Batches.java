package gale.peers.storm;

import gale.peers.common.Harness;
import gale.peers.common.Settings;
import java.util.HashMap;
import java.util.Map;

/** Reports a batch's records once every partition of the state has committed it. */
final class Batches {
  private static final Map<Long, Long> RECORDS = new HashMap<>();
  private static final Map<Long, Integer> COMMITS = new HashMap<>();
  private static long committed;

  private Batches() {}

  static synchronized void read(long txid, long records) {
    RECORDS.merge(txid, records, Long::sum);
  }

  static synchronized void commit(long txid) {
    if (COMMITS.merge(txid, 1, Integer::sum) == Settings.PARALLELISM) {
      committed += RECORDS.getOrDefault(txid, 0L);
      RECORDS.remove(txid);
      COMMITS.remove(txid);
      Harness.committed(committed);
    }
  }

  static synchronized long committed() {
    return committed;
  }
}
