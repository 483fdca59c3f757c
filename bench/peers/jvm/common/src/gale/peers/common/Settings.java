package gale.peers.common;

import java.nio.file.Path;
import java.util.Properties;

/** What the harness asks for, in system properties, and the constants that all engines share. */
public final class Settings {
  public static final String JOB = System.getProperty("peer.job");
  public static final String VARIANT = System.getProperty("peer.variant");
  /** Unique to the run, for consumer groups and internal topics. */
  public static final String NAME = System.getProperty("peer.name");
  public static final String BROKER = System.getProperty("peer.broker");
  public static final String TOPIC = System.getProperty("peer.topic");
  public static final Path DIR = Path.of(System.getProperty("peer.dir"));
  /** The topic that the job of orders writes to. */
  public static final String OUTPUT = System.getProperty("peer.output");
  public static final int PARTITIONS = Integer.getInteger("peer.partitions");
  public static final int PARALLELISM = Integer.getInteger("peer.parallelism");
  public static final int COMMIT_MILLIS = Integer.getInteger("peer.commitMillis");
  /** Asks for small buffers and caches, at some cost in speed. */
  public static final boolean LEAN = Boolean.getBoolean("peer.lean");
  /** Says that the input arrives during the run, so nothing should wait for a buffer to fill. */
  public static final boolean LIVE = Boolean.getBoolean("peer.live");
  /** Says that keys repeat often enough for combining before the shuffle to pay. */
  public static final boolean KEYS_REPEAT = Boolean.getBoolean("peer.keysRepeat");

  public static final long WINDOW_MILLIS = 10_000;
  public static final long SLIDE_MILLIS = 2_000;
  public static final long LATENESS_MILLIS = 1_000;
  public static final long ORDER_WINDOW_MILLIS = 60_000;
  public static final long ORDER_DISORDER_MILLIS = 5_000;

  private Settings() {}

  /** Returns the settings of every engine's Kafka consumer. */
  public static Properties consumer() {
    Properties properties = new Properties();
    properties.put("auto.offset.reset", "earliest");
    properties.put("max.poll.records", LEAN ? "2000" : "50000");
    properties.put("max.partition.fetch.bytes", String.valueOf(LEAN ? 1 << 20 : 8 << 20));
    properties.put("receive.buffer.bytes", "-1");
    properties.put("fetch.max.wait.ms", LIVE ? "5" : "100");
    return properties;
  }

  /** Returns the start of the last window that covers a time, given how often one starts. */
  public static long windowStart(long time, long every) {
    return time - time % every;
  }
}
