"""Alert webhooks: who sent a payload, and what it says. Nothing is stored here."""
