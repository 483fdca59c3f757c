package gale.peers.flink.nexmark;

import java.util.Set;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.SinkV2Provider;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.types.logical.RowType;

/** The SQL connector "result", which folds rows of any columns into a {@link RowDigest}. */
public final class ResultTable implements DynamicTableSinkFactory {
  private record DigestSink(RowType rowType) implements DynamicTableSink {
    @Override
    public SinkRuntimeProvider getSinkRuntimeProvider(DynamicTableSink.Context context) {
      RowType columns = rowType; // so that the function holds nothing else, and can be serialized
      Sink<RowData> sink = init -> new RowDigest(columns);
      return SinkV2Provider.of(sink);
    }

    @Override
    public ChangelogMode getChangelogMode(ChangelogMode requested) {
      return ChangelogMode.all();
    }

    @Override
    public DynamicTableSink copy() {
      return this;
    }

    @Override
    public String asSummaryString() {
      return "result";
    }
  }

  @Override
  public DynamicTableSink createDynamicTableSink(Context context) {
    return new DigestSink((RowType) context.getPhysicalRowDataType().getLogicalType());
  }

  @Override
  public String factoryIdentifier() {
    return "result";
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
