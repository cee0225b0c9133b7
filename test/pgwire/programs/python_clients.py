"""Prints, as JSON, what psycopg2 or SQLAlchemy makes of the port."""
import datetime
import json
import sys

client, url = sys.argv[1:]

if client == "psycopg2":
    import psycopg2

    with psycopg2.connect(url) as connection:
        cursor = connection.cursor()
        cursor.execute(
            "select category, sum(units) from sales where status = any(%s) and due_on >= %s group by 1 order by 1",
            (["paid"], datetime.date(2023, 2, 1)),
        )
        named = connection.cursor("items")
        named.itersize = 50
        named.execute("select item_id from sales")
        print(json.dumps({"rows": cursor.fetchall(), "items": len(list(named))}))
else:
    import sqlalchemy

    engine = sqlalchemy.create_engine(url.replace("postgres:", "postgresql+psycopg2:"))
    inspector = sqlalchemy.inspect(engine)
    table = sqlalchemy.Table("sales", sqlalchemy.MetaData(), schema="public", autoload_with=engine)
    with engine.connect() as connection:
        units = connection.execute(sqlalchemy.select(sqlalchemy.func.sum(table.c.units))).scalar()
    print(json.dumps({
        "schemas": inspector.get_schema_names(),
        "tables": inspector.get_table_names("public") + inspector.get_view_names("public") + inspector.get_foreign_table_names("public"),
        "comment": table.comment,
        "columns": {column.name: [str(column.type), column.comment] for column in table.columns},
        "units": units,
    }))
