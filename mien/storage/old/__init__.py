"""Parts that only files of earlier releases have, behind the interfaces of today's parts. Nothing fits them."""
