"""The layers of a result as spreadsheets and in other GIS formats."""
