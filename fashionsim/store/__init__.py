"""The store engine: a grocer under the classic rules, and a boutique under the market rules."""
