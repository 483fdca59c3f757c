package gale.peers.flink.nexmark;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A query of the resource nexmark.sql, which says how they are written. */
record Query(List<Field> fields, boolean hasWatermark, boolean miniBatches, List<String> setup, String select) {
  private static final Pattern FIELDS = Pattern.compile("(\\w+)\\(([^)]*)\\)");

  static Query named(String name) throws IOException {
    String all;
    try (InputStream in = Query.class.getResourceAsStream("/nexmark.sql")) {
      all = new String(in.readAllBytes(), StandardCharsets.UTF_8);
    }
    for (String section : all.split("\n-- ")) {
      if (section.startsWith(name + ":")) {
        String[] headAndBody = section.split("\n", 2);
        return parse(headAndBody[0], headAndBody[1]);
      }
    }
    throw new IllegalArgumentException("nexmark.sql has no query " + name);
  }

  private static Query parse(String head, String body) {
    List<Field> fields = new ArrayList<>();
    for (Matcher list = FIELDS.matcher(head); list.find(); ) {
      for (String name : list.group(2).split(" ")) {
        fields.add(new Field(Field.KINDS.indexOf(list.group(1)), name));
      }
    }
    List<String> statements = Arrays.asList(body.strip().split(";"));
    int last = statements.size() - 1;
    return new Query(fields, head.contains("watermark"), !head.contains("unbatched"), statements.subList(0, last), statements.get(last));
  }

  boolean makesOutput() {
    return setup.stream().anyMatch(statement -> statement.contains("CREATE TABLE output"));
  }
}
