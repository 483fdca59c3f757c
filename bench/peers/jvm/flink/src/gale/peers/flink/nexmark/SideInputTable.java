package gale.peers.flink.nexmark;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.lookup.LookupFunctionProvider;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.LookupFunction;

/** The SQL connector "side-input": q13's file, which each subtask loads into a map. */
public final class SideInputTable implements DynamicTableSourceFactory, LookupTableSource {
  /** Public for the planner's generated code. */
  public static final class Lookup extends LookupFunction {
    private static final long serialVersionUID = 1;

    private transient Map<Long, List<RowData>> rows;

    @Override
    public void open(FunctionContext context) throws IOException {
      rows = new HashMap<>();
      List<String> lines = Files.readAllLines(Path.of(System.getProperty("peer.sideInput")));
      for (String line : lines.subList(1, lines.size())) {
        String[] keyAndValue = line.split(",");
        Long key = Long.valueOf(keyAndValue[0]);
        rows.put(key, List.of(GenericRowData.of(key, StringData.fromString(keyAndValue[1]))));
      }
    }

    @Override
    public Collection<RowData> lookup(RowData key) {
      return rows.getOrDefault(key.getLong(0), List.of());
    }
  }

  @Override
  public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) {
    return LookupFunctionProvider.of(new Lookup());
  }

  @Override
  public DynamicTableSource createDynamicTableSource(DynamicTableSourceFactory.Context context) {
    return this;
  }

  @Override
  public DynamicTableSource copy() {
    return this;
  }

  @Override
  public String factoryIdentifier() {
    return "side-input";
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
