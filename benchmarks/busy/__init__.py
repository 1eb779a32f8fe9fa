"""The parts of `benchmarks.busy_hour`: what happens in the hour, the bot that hears of it, and the bill."""
