package gale.peers.flink;

import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.SinkV2Provider;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.types.RowKind;

/** The SQL connector "digest". Updates take their old rows back, so it needs no copy of the table. */
public final class DigestTable implements DynamicTableSinkFactory, DynamicTableSink {
  @Override
  public SinkRuntimeProvider getSinkRuntimeProvider(DynamicTableSink.Context context) {
    DigestSink<RowData> sink = (digest, row) -> digest.change(
        row.getRowKind() == RowKind.INSERT || row.getRowKind() == RowKind.UPDATE_AFTER ? 1 : -1,
        row.isNullAt(0) ? 0 : row.getTimestamp(0, 3).getMillisecond(),
        row.getString(1).toBytes(), row.getLong(2), row.getLong(3));
    return SinkV2Provider.of(sink);
  }

  @Override
  public ChangelogMode getChangelogMode(ChangelogMode requested) {
    return ChangelogMode.all();
  }

  @Override
  public DynamicTableSink createDynamicTableSink(DynamicTableSinkFactory.Context context) {
    return this;
  }

  @Override
  public DynamicTableSink copy() {
    return this;
  }

  @Override
  public String factoryIdentifier() {
    return "digest";
  }

  @Override
  public String asSummaryString() {
    return factoryIdentifier();
  }

  @Override
  public Set<ConfigOption<?>> requiredOptions() {
    return Set.of();
  }

  @Override
  public Set<ConfigOption<?>> optionalOptions() {
    return Set.of();
  }
}
