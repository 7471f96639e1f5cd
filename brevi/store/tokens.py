"""The `tokens` table."""

from typing import NamedTuple

from brevi.protocol.tokens import Token
from brevi.store.store import Store, Table


class TokenRow(NamedTuple):
    secret_hash: str
    token: Token


TOKENS = Table[TokenRow](
    upsert="REPLACE INTO tokens VALUES (?, ?, ?)",
    delete="DELETE FROM tokens WHERE id = ?",
    to_row=lambda row: (row.token.id, row.secret_hash, row.token.model_dump_json()),
)


def load_tokens(store: Store) -> list[TokenRow]:
    rows = store.query("SELECT secret_hash, body FROM tokens")
    return [TokenRow(secret_hash, Token.model_validate_json(body)) for secret_hash, body in rows]
