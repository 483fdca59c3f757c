package gale.peers.flink;

import gale.peers.common.Event;
import gale.peers.common.Harness;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;

/** Counts the records before each checkpoint's barrier, and reports them when the checkpoint is complete. */
final class Meter implements MapFunction<Event, Event>, CheckpointedFunction, CheckpointListener {
  private static final long serialVersionUID = 1;
  private static final Map<Long, Long> RECORDS_BY_CHECKPOINT = new ConcurrentHashMap<>();

  private long records;

  @Override
  public Event map(Event event) {
    records++;
    return event;
  }

  @Override
  public void initializeState(FunctionInitializationContext context) {}

  @Override
  public void snapshotState(FunctionSnapshotContext context) {
    RECORDS_BY_CHECKPOINT.merge(context.getCheckpointId(), records, Long::sum);
  }

  @Override
  public void notifyCheckpointComplete(long checkpoint) {
    Long total = RECORDS_BY_CHECKPOINT.remove(checkpoint);
    if (total != null) { // the first subtask to hear speaks for all
      Harness.committed(total);
    }
  }
}
