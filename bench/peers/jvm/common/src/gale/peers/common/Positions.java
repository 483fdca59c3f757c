package gale.peers.common;

import java.util.concurrent.atomic.AtomicLongArray;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Lets records into the job until it is stopped, and knows how far each partition got. */
public final class Positions {
  /** Keeps each partition's next offset, and after it its first, on a cache line of their own. */
  private static final int STRIDE = 16;
  private static final AtomicLongArray OFFSETS = new AtomicLongArray((Settings.PARTITIONS + 1) * STRIDE);
  private static volatile boolean closed;

  private Positions() {}

  /** Says whether a record is to be processed. A partition's records must come in order. */
  public static boolean admit(int partition, long offset) {
    if (closed) {
      return false;
    }
    int slot = (partition + 1) * STRIDE;
    if (OFFSETS.getPlain(slot) == 0) {
      OFFSETS.set(slot + 1, offset);
    }
    OFFSETS.lazySet(slot, offset + 1);
    return true;
  }

  /** Returns the number of records admitted. */
  public static long total() {
    return slots().mapToLong(slot -> OFFSETS.get(slot) - OFFSETS.get(slot + 1)).sum();
  }

  static void close() {
    closed = true;
  }

  static String text() {
    return slots().mapToObj(slot -> Long.toString(OFFSETS.get(slot))).collect(Collectors.joining(" "));
  }

  private static IntStream slots() {
    return IntStream.rangeClosed(1, Settings.PARTITIONS).map(i -> i * STRIDE);
  }
}
