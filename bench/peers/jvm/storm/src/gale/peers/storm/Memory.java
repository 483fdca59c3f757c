package gale.peers.storm;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BiConsumer;
import org.apache.storm.trident.state.OpaqueValue;
import org.apache.storm.trident.state.map.IBackingMap;

/** Backs a {@link Table} with a map in place of a database. Nothing in it is durable. */
@SuppressWarnings("rawtypes") // OpaqueMap takes a map of the raw type
final class Memory implements IBackingMap<OpaqueValue> {
  static final List<Memory> ALL = new CopyOnWriteArrayList<>();

  private final Map<Object, OpaqueValue> values = new HashMap<>();

  Memory() {
    ALL.add(this);
  }

  /** Passes on every key and value of a topology that is drained. */
  static void each(BiConsumer<Object, Object> action) {
    ALL.forEach(memory -> memory.values.forEach((key, value) -> action.accept(key, value.getCurr())));
  }

  @Override
  public List<OpaqueValue> multiGet(List<List<Object>> keys) {
    List<OpaqueValue> found = new ArrayList<>(keys.size());
    for (List<Object> key : keys) {
      found.add(values.get(key.get(0)));
    }
    return found;
  }

  @Override
  public void multiPut(List<List<Object>> keys, List<OpaqueValue> updated) {
    for (int i = 0; i < keys.size(); i++) {
      values.put(keys.get(i).get(0), updated.get(i));
    }
  }
}
