package gale.peers.flink;

import gale.peers.common.Digest;
import gale.peers.common.Harness;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.flink.api.connector.sink2.SinkWriter;

/** One subtask of a {@link DigestSink}. */
final class DigestWriter<T> implements SinkWriter<T> {
  private static final Digest ALL = new Digest();
  /** The planner may give a sink fewer subtasks than the job's parallelism. */
  private static final AtomicInteger RUNNING = new AtomicInteger();

  private final DigestSink<T> sink;
  private final Digest digest = new Digest();

  DigestWriter(DigestSink<T> sink) {
    this.sink = sink;
    RUNNING.incrementAndGet();
  }

  /** Returns the digest of all subtasks, once their input has ended. */
  static Digest awaitAll() throws InterruptedException {
    Harness.await(() -> RUNNING.get() == 0);
    return ALL;
  }

  @Override
  public void write(T row, Context context) {
    sink.fold(digest, row);
  }

  @Override
  public void flush(boolean endOfInput) {
    if (endOfInput) {
      ALL.merge(digest);
      RUNNING.decrementAndGet();
    }
  }

  @Override
  public void close() {}
}
