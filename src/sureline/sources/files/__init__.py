"""Tables as people save them: text, workbooks and Parquet."""
