package gale.peers.flink;

import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** Puts the window's start and the key before a window's result. */
final class Label<K, V> extends ProcessWindowFunction<V, Tuple3<Long, K, V>, K, TimeWindow> {
  private static final long serialVersionUID = 1;

  @Override
  public void process(K key, Context context, Iterable<V> result, Collector<Tuple3<Long, K, V>> out) {
    out.collect(Tuple3.of(context.window().getStart(), key, result.iterator().next()));
  }
}
