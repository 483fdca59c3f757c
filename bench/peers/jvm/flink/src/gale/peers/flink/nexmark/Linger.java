package gale.peers.flink.nexmark;

import gale.peers.common.Settings;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.data.RowData;

/**
 * Flink drops a processing-time window that is open when the input ends. This stops the clock
 * there, and then holds the end back until the last window has closed, so that it can be checked.
 */
final class Linger extends AbstractStreamOperator<RowData> implements OneInputStreamOperator<RowData, RowData>, BoundedOneInput {
  private static final long serialVersionUID = 1;
  /** Ample time for the rows in flight to reach their window, and for a window to close. */
  private static final long MARGIN_MILLIS = 1000;

  @Override
  public void processElement(StreamRecord<RowData> row) {
    output.collect(row);
  }

  @Override
  public void endInput() throws InterruptedException {
    Run.current().end();
    long now = System.currentTimeMillis();
    long lastClose = Settings.windowStart(now + MARGIN_MILLIS, Settings.WINDOW_MILLIS) + Settings.WINDOW_MILLIS;
    Thread.sleep(lastClose + MARGIN_MILLIS - now);
  }
}
