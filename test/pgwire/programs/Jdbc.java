import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;

/** Prints one line for each thing that it asks the port. */
public class Jdbc {
  static void print(String label, ResultSet rows, String... columns) throws SQLException {
    List<String> all = new ArrayList<>();
    while (rows.next()) {
      List<String> row = new ArrayList<>();
      for (String column : columns) row.add(String.valueOf(rows.getObject(column)));
      all.add(String.join("|", row));
    }
    System.out.println(label + ": " + String.join("; ", all));
  }

  public static void main(String[] arguments) throws Exception {
    try (Connection connection = DriverManager.getConnection(arguments[0], "bi", System.getenv("PGPASSWORD"))) {
      DatabaseMetaData meta = connection.getMetaData();
      print("schemas", meta.getSchemas(), "TABLE_SCHEM");
      print("tables", meta.getTables(null, null, "%", new String[] {"TABLE", "VIEW"}), "TABLE_SCHEM", "TABLE_NAME", "REMARKS");
      print("columns", meta.getColumns(null, "public", "sales", "%"), "COLUMN_NAME", "TYPE_NAME", "REMARKS");
      print("keys", meta.getPrimaryKeys(null, "public", "sales"), "COLUMN_NAME");
      print("references", meta.getImportedKeys(null, "public", "sales"), "FK_NAME");
      print("indexes", meta.getIndexInfo(null, "public", "sales", false, true), "INDEX_NAME");
      print("functions", meta.getFunctions(null, "public", "%"), "FUNCTION_NAME");
      print("privileges", meta.getTablePrivileges(null, "public", "nothing"), "PRIVILEGE");
      print("types", meta.getTypeInfo(), "TYPE_NAME");
      meta.getSQLKeywords();
      System.out.println("limits: " + meta.getMaxColumnNameLength() + " " + connection.isValid(5));

      connection.setReadOnly(true);
      connection.setTransactionIsolation(Connection.TRANSACTION_READ_UNCOMMITTED);
      connection.setAutoCommit(false);
      PreparedStatement query = connection.prepareStatement(
          "select category, sum(units) as units, sum(revenue) as revenue, min(due_on) as due from sales"
              + " where status = ? and quantity > ? and due_on >= ? and ordered_at < ? and quantity < ? group by 1 order by 1 limit ?");
      query.setFetchSize(2);
      // From the sixth run on, the driver names the statement and asks for binary results.
      for (int run = 1; run <= 7; run++) {
        query.setString(1, "paid");
        query.setInt(2, 1);
        query.setDate(3, java.sql.Date.valueOf("2023-02-01"));
        query.setObject(4, OffsetDateTime.parse("2024-06-01T00:00:00Z"));
        query.setBigDecimal(5, new BigDecimal("5.5"));
        query.setLong(6, 3);
        print("run " + run, query.executeQuery(), "category", "units", "revenue", "due");
      }
      connection.commit();
    }
  }
}
