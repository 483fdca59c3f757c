package gale.peers.flink;

import gale.peers.common.Settings;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Counts and sums by key before the shuffle, and emits rows of a key, a count and a sum.
 *
 * <p>It emits all that it holds before each checkpoint's barrier, so it needs no state of its own. It
 * emits a window's rows before the watermark that closes the window, so it makes none of them late.
 */
final class Combiner extends AbstractStreamOperator<Tuple3<String, Long, Long>>
    implements OneInputStreamOperator<Tuple2<String, Long>, Tuple3<String, Long, Long>> {
  /** The length of window for a job that has none. */
  static final long NO_WINDOW = 0;

  private static final long serialVersionUID = 1;
  /** Bounds the memory, with room for a million keys. */
  private static final int MAX_ROWS = 2_000_000;

  private final long windowMillis;
  /** Has each window's totals, by the window's last instant. */
  private transient TreeMap<Long, Map<String, long[]>> windows;
  /** The totals of the window that the latest row was in, or null. */
  private transient Map<String, long[]> current;
  private transient long currentEnd;
  private transient int rows;

  Combiner(long windowMillis) {
    this.windowMillis = windowMillis;
  }

  @Override
  public void open() throws Exception {
    super.open();
    windows = new TreeMap<>();
  }

  @Override
  public void processElement(StreamRecord<Tuple2<String, Long>> record) {
    long end = lastInstant(record.getTimestamp());
    if (current == null || end != currentEnd) {
      current = windows.computeIfAbsent(end, unused -> new HashMap<>());
      currentEnd = end;
    }
    Tuple2<String, Long> row = record.getValue();
    long[] total = current.get(row.f0);
    if (total == null) {
      total = new long[2];
      current.put(row.f0, total);
      rows++;
    }
    total[0]++;
    total[1] += row.f1;
    if (rows >= MAX_ROWS) {
      emitUpTo(Long.MAX_VALUE);
    }
  }

  @Override
  public void processWatermark(Watermark watermark) throws Exception {
    emitUpTo(watermark.getTimestamp());
    super.processWatermark(watermark);
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpoint) {
    emitUpTo(Long.MAX_VALUE);
  }

  @Override
  public void finish() {
    emitUpTo(Long.MAX_VALUE);
  }

  private long lastInstant(long time) {
    if (windowMillis == NO_WINDOW) {
      return Long.MAX_VALUE;
    }
    return Settings.windowStart(time, windowMillis) + windowMillis - 1;
  }

  private void emitUpTo(long time) {
    StreamRecord<Tuple3<String, Long, Long>> out = new StreamRecord<>(null);
    while (!windows.isEmpty() && windows.firstKey() <= time) {
      Map.Entry<Long, Map<String, long[]>> window = windows.pollFirstEntry();
      if (windowMillis != NO_WINDOW) {
        out.setTimestamp(window.getKey());
      }
      window.getValue().forEach((key, total) -> output.collect(out.replace(Tuple3.of(key, total[0], total[1]))));
      rows -= window.getValue().size();
    }
    current = null;
  }
}
