package gale.peers.flink;

import gale.peers.common.Digest;
import gale.peers.common.Settings;
import java.util.concurrent.CountDownLatch;
import org.apache.flink.api.connector.sink2.SinkWriter;

/** One subtask of a {@link DigestSink}. */
final class DigestWriter<T> implements SinkWriter<T> {
  private static final Digest ALL = new Digest();
  private static final CountDownLatch RUNNING = new CountDownLatch(Settings.PARALLELISM);

  private final DigestSink<T> sink;
  private final Digest digest = new Digest();

  DigestWriter(DigestSink<T> sink) {
    this.sink = sink;
  }

  /** Returns the digest of all subtasks, once their input has ended. */
  static Digest awaitAll() throws InterruptedException {
    RUNNING.await();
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
      RUNNING.countDown();
    }
  }

  @Override
  public void close() {}
}
