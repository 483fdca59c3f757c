package gale.peers.flink.nexmark;

import java.io.Serializable;
import java.util.List;
import org.apache.flink.table.types.logical.BigIntType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.TimestampType;
import org.apache.flink.table.types.logical.VarCharType;

/** A member of one kind of event. The kind is the event's event_type. */
record Field(int kind, String name) implements Serializable {
  static final List<String> KINDS = List.of("person", "auction", "bid");
  /** Stands for dateTime, which is a keyword. */
  static final String TIME = "ts";

  /** Returns the name of its column in the decoded rows. All kinds share that of their time, which can have a watermark. */
  String column() {
    return name.equals("dateTime") ? TIME : KINDS.get(kind) + "_" + name;
  }

  /** Returns the name of its column in its kind's view. */
  String viewColumn() {
    return name.equals("dateTime") ? TIME : name;
  }

  LogicalType type() {
    return switch (name) {
      case "dateTime", "expires" -> new TimestampType(3);
      case "id", "initialBid", "reserve", "seller", "category", "auction", "bidder", "price" -> new BigIntType();
      default -> VarCharType.STRING_TYPE;
    };
  }
}
