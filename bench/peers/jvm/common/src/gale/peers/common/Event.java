package gale.peers.common;

/** The fields that a job needs of a record. One instance is filled again for each record. */
public final class Event {
  /** A record that the job filters out. It still has a time. */
  public static final int OTHER = 0;
  /** A line, a visit, a view, a bid or an order. */
  public static final int WANTED = 1;
  public static final int PERSON = 2;
  public static final int AUCTION = 3;

  public int kind;
  public long time;
  /** The line, the user, the campaign, the person's name or the shop. */
  public String text;
  /** The auction that is bid on, the person or the seller. */
  public long id;
  /** The bytes of a visit, an auction's reserve or an order's total. */
  public long amount;
}
