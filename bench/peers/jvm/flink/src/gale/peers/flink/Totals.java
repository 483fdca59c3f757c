package gale.peers.flink;

import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Keeps a count and a sum for each key. It emits nothing until the job is drained, and then all its state. */
final class Totals<T> extends AbstractStreamOperator<Tuple2<String, long[]>>
    implements OneInputStreamOperator<T, Tuple2<String, long[]>> {
  private static final long serialVersionUID = 1;

  private final Sum<T> sum;
  private final ValueStateDescriptor<long[]> descriptor =
      new ValueStateDescriptor<>("totals", PrimitiveArrayTypeInfo.LONG_PRIMITIVE_ARRAY_TYPE_INFO);
  private transient ValueState<long[]> state;

  Totals(Sum<T> sum) {
    this.sum = sum;
  }

  @Override
  public void open() throws Exception {
    super.open();
    state = getPartitionedState(descriptor);
  }

  @Override
  public void processElement(StreamRecord<T> record) throws Exception {
    long[] total = state.value();
    if (total == null) {
      total = sum.createAccumulator();
    }
    state.update(sum.add(record.getValue(), total));
  }

  @Override
  public void finish() throws Exception {
    this.<String>getKeyedStateBackend().applyToAllKeys(VoidNamespace.INSTANCE, VoidNamespaceSerializer.INSTANCE,
        descriptor, (key, total) -> output.collect(new StreamRecord<>(Tuple2.of(key, total.value()))));
  }
}
