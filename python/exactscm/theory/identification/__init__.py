"""Whether the data fix a query in all the models of a graph, and by what formula."""
