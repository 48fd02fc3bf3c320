package shop;

/** The message that typed_receiver expects. */
public record Approval(String by, int amount) {}
