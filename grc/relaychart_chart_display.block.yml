id: relaychart_chart_display
label: QT GUI Chart Display
category: '[Relaychart]/Chart'
flags: [python, need_qt_gui]

parameters:
- {id: title, label: Title, dtype: string, default: 'Channel chart'}
- {id: dims, label: Dimensions, dtype: int, default: '2', options: ['2', '3'], hide: part}
- {id: truth, label: True positions, dtype: bool, default: 'False'}
- {id: trail, label: Trail (points), dtype: int, default: '50'}
- {id: gui_hint, label: GUI Hint, dtype: gui_hint, hide: part}

inputs:
- {label: points, domain: stream, dtype: float, vlen: '${ dims }'}
- {label: truth, domain: stream, dtype: float, vlen: 2, hide: '${ not truth }'}
- {id: model, domain: message, optional: true}

asserts:
- ${ dims in (2, 3) }
- ${ 1 <= trail <= 10000 }

templates:
  imports: import relaychart.displays.live
  make: |-
    <% window = 'self.%s.widget' % id %>\
    relaychart.displays.live.chart_display(title=${title}, dims=${dims}, truth=${truth}, trail=${trail})
    ${gui_hint() % window}

documentation: |-
  Shows chart points coloured from oldest (purple) to newest (yellow), and the present position with its trail. Old points are thinned out evenly, so it can run for ever and holds nothing up.

  Input:
      points: from the Chart Encoder. NaN is not drawn. Of three dimensions, the first two are shown.
      truth: the true x and y of each point, in metres, drawn beside the chart.
      model: from the CSI Sink. The dots then show the whole walk as the newest model sees it, not each point as it was first placed.

  Output:
      None.

  Parameters:
      Title: above the chart.
      Dimensions: floats a point.
      True positions: adds the second input.
      Trail: how many of the latest points the line joins.
      GUI Hint: where to dock, as for the stock Qt sinks.

file_format: 1
