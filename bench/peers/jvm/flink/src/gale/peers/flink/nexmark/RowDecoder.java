package gale.peers.flink.nexmark;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.IntType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/**
 * Decodes some fields with Jackson's streaming parser, straight into the planner's rows. It leaves
 * a record after the last field that it needs, and makes no row of a kind that has none.
 */
final class RowDecoder implements KafkaRecordDeserializationSchema<RowData> {
  private static final long serialVersionUID = 1;
  /** How many records a subtask decodes between its reports to the run. */
  private static final int REPORT_EVERY = 256;

  private record Slot(int position, LogicalTypeRoot type) {}

  private final Field[] fields;
  private final RowType rowType;

  private transient JsonFactory json;
  /** For each kind of event, where its members go. */
  private transient List<Map<String, Slot>> slots;
  private transient long records;

  RowDecoder(List<Field> fields) {
    this.fields = fields.toArray(Field[]::new);
    Map<String, LogicalType> columns = new LinkedHashMap<>();
    columns.put("event_type", new IntType(false));
    fields.forEach(field -> columns.put(field.column(), field.type()));
    rowType = RowType.of(columns.values().toArray(LogicalType[]::new), columns.keySet().toArray(String[]::new));
  }

  int positionOf(String column) {
    return rowType.getFieldIndex(column);
  }

  @Override
  public TypeInformation<RowData> getProducedType() {
    return InternalTypeInfo.of(rowType);
  }

  @Override
  public void open(DeserializationSchema.InitializationContext context) {
    json = new JsonFactory();
    slots = new ArrayList<>();
    Field.KINDS.forEach(kind -> slots.add(new HashMap<>()));
    for (Field field : fields) {
      slots.get(field.kind()).put(field.name(), new Slot(positionOf(field.column()), field.type().getTypeRoot()));
    }
  }

  @Override
  public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<RowData> out) throws IOException {
    if (records % REPORT_EVERY == 0) {
      Run.current().read(records == 0 ? 0 : REPORT_EVERY);
    }
    records++;
    try (JsonParser parser = json.createParser(record.value())) {
      parser.nextToken();
      parser.nextFieldName();
      int kind = parser.nextIntValue(-1);
      Map<String, Slot> wanted = slots.get(kind);
      if (wanted.isEmpty()) {
        return;
      }
      do {
        parser.nextFieldName();
      } while (parser.nextToken() == JsonToken.VALUE_NULL);
      GenericRowData row = new GenericRowData(rowType.getFieldCount());
      row.setField(0, kind);
      for (int missing = wanted.size(); missing > 0; ) {
        Slot slot = wanted.get(parser.nextFieldName());
        if (parser.nextToken() == null) {
          throw new IOException("the event at offset " + record.offset() + " lacks one of " + wanted.keySet());
        }
        if (slot != null) {
          row.setField(slot.position, value(parser, slot.type));
          missing--;
        }
      }
      out.collect(row);
    }
  }

  private static Object value(JsonParser parser, LogicalTypeRoot type) throws IOException {
    return switch (type) {
      case BIGINT -> parser.getLongValue();
      case VARCHAR -> StringData.fromString(parser.getText());
      default -> time(parser.getTextCharacters(), parser.getTextOffset());
    };
  }

  /** Reads the form 2026-01-31 12:00:00.500, much faster than a DateTimeFormatter does. */
  private static TimestampData time(char[] text, int at) {
    long day = LocalDate.of(digits(text, at, 4), digits(text, at + 5, 2), digits(text, at + 8, 2)).toEpochDay();
    long hour = day * 24 + digits(text, at + 11, 2);
    long second = (hour * 60 + digits(text, at + 14, 2)) * 60 + digits(text, at + 17, 2);
    return TimestampData.fromEpochMillis(second * 1000 + digits(text, at + 20, 3));
  }

  private static int digits(char[] text, int at, int count) {
    int value = 0;
    for (int i = at; i < at + count; i++) {
      value = value * 10 + text[i] - '0';
    }
    return value;
  }
}
