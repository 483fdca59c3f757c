package gale.peers.storm;

import org.apache.storm.trident.state.map.OpaqueMap;

/** One partition of Trident's opaque state, which says when it commits. */
final class Table extends OpaqueMap<Object> {
  Table(Memory memory) {
    super(memory);
  }

  @Override
  public void commit(Long txid) {
    super.commit(txid);
    Batches.commit(txid);
  }
}
