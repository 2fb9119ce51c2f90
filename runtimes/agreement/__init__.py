"""Agreement among agents that may say anything. `call.agree` is the way in."""
