package gale.peers.flink;

import gale.peers.common.Digest;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;

/** A sink that only folds its rows into a digest. */
@FunctionalInterface
interface DigestSink<T> extends Sink<T> {
  void fold(Digest digest, T row);

  @Override
  default SinkWriter<T> createWriter(WriterInitContext context) {
    return new DigestWriter<>(this);
  }
}
