package gale.peers.common;

import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;

/** The number of rows in each window, and the sum of their hashes. It agrees with the Go package digest. */
public final class Digest {
  private final Map<Long, long[]> windows = new HashMap<>();
  private long lastWindow;
  private long[] last;

  /** Adds a row. The window is its start in milliseconds, or 0 in a job without windows. */
  public void add(long window, String text, long a, long b) {
    change(1, window, text.getBytes(StandardCharsets.UTF_8), a, b);
  }

  /** Adds a row if the sign is 1, and takes it back if that is -1. */
  public void change(int sign, long window, byte[] text, long a, long b) {
    long hash = 0xcbf29ce484222325L;
    for (byte c : text) {
      hash = (hash ^ (c & 0xff)) * 0x100000001b3L;
    }
    long[] sums = sums(window);
    sums[0] += sign;
    sums[1] += sign * mix(mix(mix(hash) + a) + b);
  }

  /** Adds another digest's rows. Several threads may do so at once. */
  public synchronized void merge(Digest other) {
    other.windows.forEach((window, theirs) -> {
      long[] sums = sums(window);
      sums[0] += theirs[0];
      sums[1] += theirs[1];
    });
  }

  synchronized void print(PrintStream out) {
    windows.forEach((window, sums) -> out.println("digest " + window + " " + sums[0] + " " + sums[1]));
  }

  private long[] sums(long window) {
    if (last == null || window != lastWindow) {
      lastWindow = window;
      last = windows.computeIfAbsent(window, w -> new long[2]);
    }
    return last;
  }

  private static long mix(long x) {
    x = (x ^ (x >>> 30)) * 0xbf58476d1ce4e5b9L;
    x = (x ^ (x >>> 27)) * 0x94d049bb133111ebL;
    return x ^ (x >>> 31);
  }
}
