-- Arguments: id, and tokens and usd where they are known.
settle(a.id, a.tokens, a.usd)
