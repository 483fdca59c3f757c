package gale.peers.common;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;

/**
 * Decodes the job's records with Jackson's streaming parser, for one thread. It builds no
 * value that the job does not need, and leaves a record as soon as it has all that it does.
 */
public final class Decoder {
  private final JsonFactory json = new JsonFactory();
  private final Event event = new Event();
  private final Map<String, String> campaigns = new HashMap<>();
  private final boolean plainText = Settings.JOB.equals("words");

  /** Reads the table of campaigns, if the job has one. */
  public Decoder() {
    if (Settings.JOB.equals("yahoo")) {
      try {
        for (String line : Files.readAllLines(Settings.DIR.resolve("campaigns.txt"))) {
          String[] adAndCampaign = line.split(" ");
          campaigns.put(adAndCampaign[0], adAndCampaign[1]);
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  /** Returns an event that is valid until the next call. */
  public Event decode(byte[] record) {
    event.kind = Event.WANTED;
    if (plainText) {
      event.text = new String(record, StandardCharsets.UTF_8);
      return event;
    }
    try (JsonParser parser = json.createParser(record)) {
      parser.nextToken();
      switch (Settings.JOB) {
        case "sum" -> visit(parser);
        case "yahoo" -> ad(parser);
        case "q5" -> bid(parser);
        case "q8" -> personOrAuction(parser);
        case "orders" -> order(parser);
        default -> throw new IllegalArgumentException("no job is named " + Settings.JOB);
      }
      return event;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Passes on each word of a line. */
  public static void split(String line, Consumer<String> words) {
    for (int from = 0, to; from < line.length(); from = to + 1) {
      to = line.indexOf(' ', from);
      if (to < 0) {
        to = line.length();
      }
      if (to > from) {
        words.accept(line.substring(from, to));
      }
    }
  }

  private void visit(JsonParser parser) throws IOException {
    event.text = seek(parser, "user").getText();
    event.amount = seek(parser, "bytes").getLongValue();
  }

  private void ad(JsonParser parser) throws IOException {
    String ad = seek(parser, "ad_id").getText();
    if (seek(parser, "event_type").getText().equals("view")) {
      event.text = campaigns.get(ad);
    } else {
      event.kind = Event.OTHER;
    }
    event.time = seek(parser, "event_time").getLongValue();
  }

  private void bid(JsonParser parser) throws IOException {
    boolean isBid = seek(parser, "type").getText().equals("bid");
    event.time = seek(parser, "time").getLongValue();
    if (isBid) {
      event.id = seek(parser, "auction").getLongValue();
    } else {
      event.kind = Event.OTHER;
    }
  }

  private void personOrAuction(JsonParser parser) throws IOException {
    String type = seek(parser, "type").getText();
    event.time = seek(parser, "time").getLongValue();
    switch (type) {
      case "person" -> {
        event.kind = Event.PERSON;
        event.id = seek(parser, "person").getLongValue();
        event.text = seek(parser, "name").getText();
      }
      case "auction" -> {
        event.kind = Event.AUCTION;
        event.id = seek(parser, "seller").getLongValue();
        event.amount = seek(parser, "reserve").getLongValue();
      }
      default -> event.kind = Event.OTHER;
    }
  }

  private void order(JsonParser parser) throws IOException {
    event.time = seek(parser, "time").getLongValue();
    event.text = seek(parser, "shop").getText();
    if (passesFilter(parser)) {
      event.amount = seek(parser, "total").getLongValue();
    } else {
      event.kind = Event.OTHER;
    }
  }

  /** Reads an order up to the end of its tags, or to the first value that rules it out. */
  private static boolean passesFilter(JsonParser parser) throws IOException {
    if (!seek(parser, "status").getText().equals("paid")) {
      return false;
    }
    seek(parser, "customer");
    if (seek(parser, "tier").getText().equals("staff")) {
      return false;
    }
    leaveObject(parser);
    seek(parser, "items");
    boolean severalOfOne = false;
    while (parser.nextToken() == JsonToken.START_OBJECT) {
      severalOfOne = severalOfOne || seek(parser, "quantity").getLongValue() > 1;
      leaveObject(parser);
    }
    for (String name = parser.nextFieldName(); !name.equals("tags"); name = parser.nextFieldName()) {
      if (name.equals("coupon") && !severalOfOne) {
        return false;
      }
      parser.nextToken();
      parser.skipChildren();
    }
    parser.nextToken();
    if (seek(parser, "channel").getText().equals("test")) {
      return false;
    }
    leaveObject(parser);
    return true;
  }

  /** Skips the remaining fields of the object that the parser is in. */
  private static void leaveObject(JsonParser parser) throws IOException {
    while (parser.nextToken() != JsonToken.END_OBJECT) {
      parser.skipChildren();
    }
  }

  /** Moves on to the value of a later field. Relying on the fields' order is a favour to the peers. */
  private static JsonParser seek(JsonParser parser, String field) throws IOException {
    for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
      parser.nextToken();
      if (name.equals(field)) {
        return parser;
      }
      parser.skipChildren();
    }
    throw new IOException("a record has no field " + field);
  }
}
