package gale.peers.flink.nexmark;

import java.util.stream.IntStream;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/** One subtask of the result's sink. It computes the digest of bench/nexmark/digest.go, and takes back the rows that an update replaces. */
final class RowDigest implements SinkWriter<RowData> {
  private static final long PRIME = Integer.MAX_VALUE;
  private static final long BASE = 1_000_003;

  private final Run run = Run.current();
  private final boolean counted = run.request.counted();
  private final LogicalType[] types;
  private final int[] checked;
  private long rows;
  private long sum;

  RowDigest(RowType rowType) {
    types = rowType.getChildren().toArray(LogicalType[]::new);
    checked = IntStream.range(0, counted ? 1 : types.length).filter(i -> !run.request.arbitrary().contains(i)).toArray();
  }

  @Override
  public void write(RowData row, Context context) {
    long hash = 0;
    for (int position : checked) {
      hash = (hash * BASE + number(row, position)) % PRIME;
    }
    long copies = counted ? row.getLong(1) : 1;
    if (row.getRowKind() == RowKind.UPDATE_BEFORE || row.getRowKind() == RowKind.DELETE) {
      copies = -copies;
    }
    rows += copies;
    sum += copies * (hash * hash % PRIME);
  }

  private long number(RowData row, int position) {
    if (row.isNullAt(position)) { // a split aggregate passes through such rows, and takes them back
      return 0;
    }
    LogicalType type = types[position];
    return switch (type.getTypeRoot()) {
      case BIGINT -> row.getLong(position);
      case TIMESTAMP_WITHOUT_TIME_ZONE -> row.getTimestamp(position, 3).getMillisecond();
      case DECIMAL -> row.getDecimal(position, ((DecimalType) type).getPrecision(), ((DecimalType) type).getScale()).toUnscaledLong();
      case CHAR, VARCHAR -> number((BinaryStringData) row.getString(position));
      default -> throw new IllegalArgumentException("a digest cannot take a column of type " + type);
    };
  }

  /** Converts no text from one of its two forms to the other. The events are all ASCII. */
  private static long number(BinaryStringData data) {
    String text = data.getJavaObject();
    int length = text == null ? data.getSizeInBytes() : text.length();
    if (length == 0) {
      return 0;
    }
    int first = text == null ? data.byteAt(0) : text.charAt(0);
    int last = text == null ? data.byteAt(length - 1) : text.charAt(length - 1);
    return ((long) length << 16) + (first << 8) + last;
  }

  @Override
  public void flush(boolean endOfInput) {
    if (!endOfInput) {
      return;
    }
    if (!counted) { // otherwise Linger has stopped the clock
      run.end();
    }
    run.add(rows, sum);
  }

  @Override
  public void close() {}
}
