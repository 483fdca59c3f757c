package gale.peers.streams;

import gale.peers.common.Harness;
import gale.peers.common.Positions;
import gale.peers.common.Settings;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/**
 * Counts what one stream thread has done. A record's rows pass through a repartition topic, so
 * it is done only when a second transaction has applied them. Progress is therefore the records
 * read, times the share of their rows that has been applied.
 */
final class Tally {
  private static final ThreadLocal<Tally> OF_THREAD = ThreadLocal.withInitial(Tally::new);
  private static final Map<Tally, Tally> COMMITTED = new HashMap<>();
  /** The threads that have committed since the last report. */
  private static final Set<Tally> FRESH = new HashSet<>();

  long read;
  long sent;
  long applied;

  static Tally ofThread() {
    return OF_THREAD.get();
  }

  /** Reports whether all admitted records have had their full effect. */
  static boolean drained() {
    Tally all = committed();
    return all.read == Positions.total() && all.applied == all.sent;
  }

  void commit() {
    synchronized (COMMITTED) {
      COMMITTED.put(this, new Tally().add(this));
      Tally all = committed();
      FRESH.add(this);
      // A report between two threads' commits would count one of them a whole interval short.
      boolean complete = FRESH.size() == Settings.PARALLELISM || all.applied == all.sent;
      if (all.sent > 0 && (complete || Settings.LIVE)) {
        FRESH.clear();
        Harness.committed(Math.round(all.read * Math.min(1, (double) all.applied / all.sent)));
      }
    }
  }

  private static Tally committed() {
    synchronized (COMMITTED) {
      Tally all = new Tally();
      COMMITTED.values().forEach(all::add);
      return all;
    }
  }

  private Tally add(Tally other) {
    read += other.read;
    sent += other.sent;
    applied += other.applied;
    return this;
  }
}
