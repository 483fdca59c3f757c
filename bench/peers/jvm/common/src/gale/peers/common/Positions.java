package gale.peers.common;

import java.util.concurrent.atomic.AtomicLongArray;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Lets records into the job until it is stopped, and knows how far each partition got. */
public final class Positions {
  /** Keeps each partition's counter on a cache line of its own. */
  private static final int STRIDE = 16;
  private static final AtomicLongArray NEXT = new AtomicLongArray((Settings.PARALLELISM + 1) * STRIDE);
  private static volatile boolean closed;

  private Positions() {}

  /** Says whether a record is to be processed. A partition's records must come in order. */
  public static boolean admit(int partition, long offset) {
    if (closed) {
      return false;
    }
    NEXT.lazySet((partition + 1) * STRIDE, offset + 1);
    return true;
  }

  /** Returns the number of records admitted. */
  public static long total() {
    return all().sum();
  }

  static void close() {
    closed = true;
  }

  static String text() {
    return all().mapToObj(Long::toString).collect(Collectors.joining(" "));
  }

  private static LongStream all() {
    return IntStream.rangeClosed(1, Settings.PARALLELISM).mapToLong(i -> NEXT.get(i * STRIDE));
  }
}
