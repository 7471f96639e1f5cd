"""The `tokens` table."""

from typing import NamedTuple

from brevi.protocol.v1.tokens import Token
from brevi.store.store import Store, Table
from brevi.store.tables.bodies import read_body


class TokenRow(NamedTuple):
    """A token, with the hash by which its secret is recognised."""

    secret_hash: str
    token: Token


TOKENS = Table[TokenRow](
    upsert="REPLACE INTO tokens VALUES (?, ?, ?)",
    delete="DELETE FROM tokens WHERE id = ?",
    to_row=lambda row: (row.token.id, row.secret_hash, row.token.model_dump_json()),
)


def load_tokens(store: Store) -> list[TokenRow]:
    """Every token. One whose row is damaged is left out, and so no longer works."""
    loaded = []
    for token_id, secret_hash, body in store.query("SELECT id, secret_hash, body FROM tokens"):
        if token := read_body(Token, body, f"token {token_id}"):
            loaded.append(TokenRow(secret_hash, token))
    return loaded
