"""The print of each kernel's broadcast leaf. The linker fills it."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("kernels", sa.Column("leaf_print", sa.Text))
