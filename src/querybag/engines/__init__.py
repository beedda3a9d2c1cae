"""Other stores: OpenSearch and Elasticsearch, and PostgreSQL with pgvector."""
