package gale.peers.common;

import java.util.Arrays;

/**
 * The ten auctions with the most bids, as an array of pairs of an auction and its count, best
 * first. Ties go to the lower auction. It stays exact under updates, because counts only rise.
 */
public final class Ranking {
  public static final int SIZE = 10;
  public static final long[] EMPTY = {};

  private Ranking() {}

  /** Returns the ranking with an auction's new count: the same array if that is not among the best. */
  public static long[] offer(long[] ranking, long auction, long count) {
    int place = ranking.length;
    while (place > 0 && beats(auction, count, ranking[place - 2], ranking[place - 1])) {
      place -= 2;
    }
    if (place == 2 * SIZE || place > 0 && ranking[place - 2] == auction) {
      return ranking;
    }
    long[] next = Arrays.copyOf(ranking, 2 * SIZE);
    next[place] = auction;
    next[place + 1] = count;
    int length = place + 2;
    for (int i = place; i < ranking.length && length < next.length; i += 2) {
      if (ranking[i] != auction) {
        next[length++] = ranking[i];
        next[length++] = ranking[i + 1];
      }
    }
    return Arrays.copyOf(next, length);
  }

  /** Merges two rankings of different auctions. */
  public static long[] merge(long[] a, long[] b) {
    long[] merged = a;
    for (int i = 0; i < b.length; i += 2) {
      merged = offer(merged, b[i], b[i + 1]);
    }
    return merged;
  }

  /** Adds a window's ranking to a digest. */
  public static void addTo(Digest digest, long window, long[] ranking) {
    for (int i = 0; i < ranking.length; i += 2) {
      digest.add(window, "", ranking[i], ranking[i + 1]);
    }
  }

  private static boolean beats(long auction, long count, long otherAuction, long otherCount) {
    return count > otherCount || count == otherCount && auction < otherAuction;
  }
}
